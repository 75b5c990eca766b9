include!("../support.rs");

#[derive(Serialize, Deserialize)]
struct Review;

#[adcp::platform]
impl Resume<Review> for MySeller {
    async fn resume(&self, _: Review, _: &Ctx<Self>) -> Reply<UpdateMediaBuy> {
        elsewhere()
    }
}
