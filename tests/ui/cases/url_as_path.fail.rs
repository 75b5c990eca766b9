include!("../support.rs");

async fn list(cx: &Ctx<MySeller>) {
    let _ = cx.upstream().get::<()>("https://ads.example/v1/orders");
}
