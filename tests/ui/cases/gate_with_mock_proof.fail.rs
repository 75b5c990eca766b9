include!("../support.rs");

#[adcp::platform]
impl Sales for MySeller {
    async fn get_products(&self, _: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        if let Some(proof) = cx.mock() {
            self.billing.open(proof);
        }
        elsewhere()
    }
}
