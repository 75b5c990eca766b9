include!("../support.rs");

async fn ping(cx: &Ctx<MySeller>) {
    let http = cx.upstream();
    tokio::spawn(async move { http.get::<()>(["ping"]).await });
}
