include!("../support.rs");

fn audit(cx: &Ctx<MySeller>) {
    tokio::spawn(async move { cx.mode() });
}
