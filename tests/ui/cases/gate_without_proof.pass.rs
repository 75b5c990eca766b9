include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    async fn get_products(&self, _: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        if let Some(live) = cx.live() {
            self.billing.open(live);
        }
        elsewhere()
    }
}
