include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    async fn get_products(&self, _: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        if let Some(_) = cx.live() {
            self.billing.open(cx.mode());
        }
        elsewhere()
    }
}
