include!("../support.rs");

fn later(cx: &Ctx<MySeller>) {
    let live = cx.live().is_some();
    tokio::spawn(async move { live });
}
