include!("../support.rs");

async fn list(cx: &Ctx<MySeller>) {
    let _ = cx.upstream().get::<()>(["v1", "orders"]);
}
