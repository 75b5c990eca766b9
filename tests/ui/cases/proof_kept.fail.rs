include!("../support.rs");

fn later(cx: &Ctx<MySeller>) {
    let live = cx.live();
    tokio::spawn(async move { live.is_some() });
}
