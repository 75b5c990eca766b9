include!("../support.rs");

fn defer(job: Approval, cx: &Ctx<MySeller>) -> Reply<CreateMediaBuy> {
    cx.defer(job)
}
