//! The ad server itself, on loopback.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use parking_lot::Mutex;

use super::{Answer, Banner, Call, Campaign, Operation, Placement, open, seal};

/// A campaign with a larger budget waits for a person, and none ever comes.
const SIGNOFF_CENTS: i64 = 4_000_000;

/// A running ad server. It stops with its runtime.
#[derive(Debug)]
pub struct AdServer {
    /// Its origin.
    pub url: String,
    books: Arc<Mutex<Books>>,
}

#[derive(Debug, Default)]
struct Books {
    campaigns: Vec<Campaign>,
    banners: Vec<Banner>,
    last_id: u64,
}

fn placements() -> Vec<Placement> {
    let all = [
        ("Home page box", 300, 250, 0, 12.0),
        ("Leaderboard", 728, 90, 0, 8.0),
        ("Pre-roll", 1920, 1080, 30, 30.0),
    ];
    let placement = |((name, width, height, seconds, cpm), id): ((&str, _, _, _, _), _)| {
        Placement { id, name: name.to_owned(), width, height, seconds, cpm }
    };
    all.into_iter().zip(71..).map(placement).collect()
}

impl AdServer {
    /// Starts one with no campaigns.
    pub async fn spawn() -> AdServer {
        let books = Arc::<Mutex<Books>>::default();
        let shared = books.clone();
        let serve = async move |text: String| {
            let call = open::<Call>(&text).map_err(|_| "MALFORMED");
            match call.and_then(|call| shared.lock().answer(call.operation)) {
                Ok(answer) => (StatusCode::OK, seal(answer)),
                Err(fault) => {
                    let fault = format!("<Envelope><Body><Fault>{fault}</Fault></Body></Envelope>");
                    (StatusCode::INTERNAL_SERVER_ERROR, fault)
                }
            }
        };
        AdServer {
            url: crate::net::serve(|_| Router::new().route("/soap", post(serve))).await,
            books,
        }
    }

    /// Every campaign, as the ad server holds it.
    pub fn campaigns(&self) -> Vec<Campaign> {
        self.books.lock().campaigns.clone()
    }
}

impl Books {
    fn answer(&mut self, operation: Operation) -> Result<Answer, &'static str> {
        let mut answer = Answer::default();
        match operation {
            Operation::ListPlacements => answer.placement = placements(),
            Operation::FindCampaigns { advertiser } => {
                answer.campaign = self
                    .campaigns
                    .iter()
                    .filter(|own| own.advertiser == advertiser)
                    .cloned()
                    .collect();
            }
            Operation::FindBanners { advertiser } => {
                answer.banner = self
                    .banners
                    .iter()
                    .filter(|own| own.advertiser == advertiser)
                    .cloned()
                    .collect();
            }
            Operation::SaveCampaign(campaign) => {
                answer.campaign.push(self.save_campaign(campaign)?)
            }
            Operation::SaveBanner(banner) => answer.banner.push(self.save_banner(banner)),
        }
        answer
            .campaign
            .iter_mut()
            .flat_map(|own| &mut own.flight)
            .for_each(|own| own.device.clear());
        Ok(answer)
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn save_campaign(&mut self, mut campaign: Campaign) -> Result<Campaign, &'static str> {
        let earlier = self.campaigns.iter().position(|own| own.id == campaign.id);
        for flight in &mut campaign.flight {
            let placement = placements()
                .into_iter()
                .find(|own| own.id == flight.placement)
                .ok_or("NO_SUCH_PLACEMENT")?;
            let fits = |own: &Banner| {
                own.seconds == placement.seconds
                    && (own.seconds > 0
                        || (own.width, own.height) == (placement.width, placement.height))
            };
            if !flight
                .banner
                .iter()
                .all(|id| self.banners.iter().any(|own| own.id == *id && fits(own)))
            {
                return Err("BANNER_DOES_NOT_FIT");
            }
            let mut known = earlier.iter().flat_map(|at| &self.campaigns[*at].flight);
            match known.find(|own| own.id == flight.id) {
                Some(was) if flight.device.is_empty() => flight.device.clone_from(&was.device),
                Some(_) => {}
                None => flight.id = self.next_id(),
            }
        }
        match earlier {
            Some(at) => self.campaigns[at].clone_from(&campaign),
            None => {
                let is_large =
                    campaign.flight.iter().map(|own| own.cents).sum::<i64>() > SIGNOFF_CENTS;
                campaign.state = if is_large { "SIGNOFF" } else { "LIVE" }.to_owned();
                (campaign.id, campaign.created) =
                    (self.next_id(), jiff::Timestamp::now().to_string());
                self.campaigns.push(campaign.clone());
            }
        }
        Ok(campaign)
    }

    fn save_banner(&mut self, mut banner: Banner) -> Banner {
        let is_same =
            |own: &mut Banner| (&own.advertiser, &own.name) == (&banner.advertiser, &banner.name);
        let earlier = self.banners.extract_if(.., is_same).next();
        banner.id = earlier.map_or_else(|| self.next_id(), |own| own.id);
        banner.created = jiff::Timestamp::now().to_string();
        self.banners.push(banner.clone());
        banner
    }
}
