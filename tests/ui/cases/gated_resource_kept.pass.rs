include!("../support.rs");

fn keep<'a>(seller: &'a MySeller, cx: &'a Ctx<MySeller>) -> Option<&'a Billing> {
    Some(seller.billing.open(cx.live()?))
}
