//! The kinds of id that lead to an account, and where requests and responses carry them.

/// The fields on the way to an id. A path passes through any array, and `*` stands for every key of a map.
type Path = &'static [&'static str];

// A build with no domain has only the ids of tasks.
#[allow(unused_macros)]
macro_rules! path {
    ($($type:ident . $field:ident),+) => { &[$(field!($type.$field)),+] };
}

pub(super) const TASK: &str = field!(GetTaskStatusRequest.task_id);

pub(super) struct IdKind {
    /// The id's own field, which is part of its record's key.
    pub member: &'static str,
    pub in_requests: &'static [Path],
    pub in_answers: &'static [Path],
    pub not_found: &'static str,
    /// Whether the buyer chooses it, so that two of its accounts may use the same one for different things.
    pub chosen: bool,
    /// Whether a response gives it to the account even by repeating it from the request.
    pub given_by_echo: bool,
}

const PLAIN: IdKind = IdKind {
    member: "",
    in_requests: &[],
    in_answers: &[],
    not_found: "REFERENCE_NOT_FOUND",
    chosen: false,
    given_by_echo: false,
};

pub(super) const IDS: &[IdKind] = &[
    #[cfg(feature = "media-buy")]
    IdKind {
        member: field!(MediaBuyState.media_buy_id),
        in_requests: &[
            path![UpdateMediaBuyRequest.media_buy_id],
            path![GetMediaBuysRequest.media_buy_ids],
        ],
        in_answers: &[
            path![CreateMediaBuySuccess.media_buy_id],
            path![GetMediaBuysResponse.media_buys, MediaBuyState.media_buy_id],
        ],
        not_found: "MEDIA_BUY_NOT_FOUND",
        ..PLAIN
    },
    #[cfg(feature = "media-buy")]
    IdKind {
        member: field!(CanonicalProposal.proposal_id),
        in_requests: &[
            path![CreateMediaBuyRequest.proposal_id],
            path![RefineProposalsRequest.refinements, ProposalRefinement.proposal_id],
            path![DeclineProposalsRequest.declines, ProposalDecline.proposal_id],
            path![GetProductsRequest.refine, RefinementProposal.proposal_id],
        ],
        in_answers: &[
            path![GetProductsResponse.proposals, Proposal.proposal_id],
            path![
                RefineProposalsSuccess.results,
                RefineProposalsResult.proposals,
                CanonicalProposal.proposal_id
            ],
            path![
                RefineProposalsSuccess.results,
                RefineProposalsResult.proposal,
                CanonicalProposal.proposal_id
            ],
        ],
        not_found: "PROPOSAL_NOT_FOUND",
        ..PLAIN
    },
    IdKind { member: TASK, in_requests: &[&[TASK]], ..PLAIN },
    #[cfg(feature = "governance")]
    IdKind {
        member: field!(PropertyList.list_id),
        in_requests: &[path![GetPropertyListRequest.list_id]],
        in_answers: &[path![CreatePropertyListResponse.list, PropertyList.list_id]],
        ..PLAIN
    },
    #[cfg(feature = "governance")]
    IdKind {
        member: field!(GetContentStandardsRequest.standards_id),
        in_requests: &[path![GetContentStandardsRequest.standards_id]],
        in_answers: &[path![CreateContentStandardsSuccess.standards_id]],
        ..PLAIN
    },
    #[cfg(feature = "sponsored-intelligence")]
    IdKind {
        member: field!(SiSendMessageRequest.session_id),
        in_requests: &[path![SiSendMessageRequest.session_id]],
        in_answers: &[path![SiInitiateSessionResponse.session_id]],
        not_found: "SESSION_NOT_FOUND",
        ..PLAIN
    },
    #[cfg(feature = "brand")]
    IdKind {
        member: field!(AcquireRightsRequest.rights_id),
        in_requests: &[path![UpdateRightsRequest.rights_id]],
        in_answers: &[path![UpdateRightsSuccess.rights_id]],
        given_by_echo: true,
        ..PLAIN
    },
    #[cfg(feature = "media-buy")]
    IdKind {
        member: field!(LogEventRequest.event_source_id),
        in_requests: &[path![LogEventRequest.event_source_id]],
        chosen: true,
        ..PLAIN
    },
    #[cfg(feature = "media-buy")]
    IdKind {
        member: field!(Catalog.catalog_id),
        in_requests: &[&[
            field!(BuildCreativeRequest.creative_manifest),
            field!(CreativeManifest.assets),
            "*",
            field!(Catalog.catalog_id),
        ]],
        chosen: true,
        ..PLAIN
    },
];
