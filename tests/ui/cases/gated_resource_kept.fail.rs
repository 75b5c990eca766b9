include!("../support.rs");

fn keep<'a>(seller: &'a MySeller, cx: &Ctx<MySeller>) -> Option<&'a Billing> {
    Some(seller.billing.open(cx.live()?))
}
