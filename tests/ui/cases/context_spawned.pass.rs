include!("../support.rs");

fn audit(cx: &Ctx<MySeller>) {
    let mode = cx.mode();
    tokio::spawn(async move { mode });
}
