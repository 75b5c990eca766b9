//! Answers of agents on AdCP 3.0, where `status` is a tool's own outcome.

use adcp::types::*;
use adcp_tests::buyer::buy;
use serde_json::json;

use crate::fake::{BOTH, Fake};

#[tokio::test]
async fn a_buys_status_is_read_under_its_present_name() {
    for protocol in BOTH {
        let answer = json!({ "status": "pending_creatives", "media_buy_id": "mb", "packages": [] });
        let client = Fake::agent([answer.clone()]).await.client(protocol);
        let made = client.create_media_buy(buy("p")).await.unwrap().wait().await.unwrap();
        assert_eq!(made.media_buy_status, Some(MediaBuyStatus::PendingCreatives));
        assert_eq!(made.json(), answer);
    }
}

#[tokio::test]
async fn each_outcome_of_acquiring_rights_has_its_arm() {
    let request = AcquireRightsRequest::new(
        "r",
        "flat",
        BrandRef::new("buyer.example"),
        AcquireRightsRequestCampaign::new("Spring", ["likeness"]),
        PushNotificationConfig::new("https://buyer.example/hook"),
    );
    for protocol in BOTH {
        for status in ["pending_approval", "rejected"] {
            let answer =
                json!({ "status": status, "rights_id": "r", "brand_id": "b", "reason": "busy" });
            let client = Fake::agent([answer]).await.client(protocol);
            let outcome = client.acquire_rights(&request).await.unwrap().wait().await.unwrap();
            let arm = match *outcome {
                AcquireRightsResponse::PendingApproval(_) => "pending_approval",
                AcquireRightsResponse::Rejected(_) => "rejected",
                _ => "another",
            };
            assert_eq!(arm, status);
        }
    }
}
