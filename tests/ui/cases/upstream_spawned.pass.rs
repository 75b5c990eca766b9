include!("../support.rs");

async fn ping(cx: &Ctx<MySeller>) {
    let http = cx.upstream();
    http.get::<()>(["ping"]).await.ok();
}
