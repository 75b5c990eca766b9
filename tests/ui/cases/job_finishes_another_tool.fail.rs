include!("../support.rs");

fn defer(job: Approval, cx: &Ctx<MySeller>) -> Reply<UpdateMediaBuy> {
    cx.defer(job)
}
