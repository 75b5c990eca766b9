//! The classes of the fields of the tools that sync audiences, catalogs and events.

pub(super) const TOOLS: super::Tools =
    tools![SyncAudiences, SyncCatalogs, SyncEventSources, LogEvent];

classes! {
    SyncAudiencesRequest {
        Basic: audiences(AudienceToSync);
        Declared: delete_missing = false;
    }
    AudienceToSync {
        Record: name, description, audience_type, tags, consent_basis;
        Basic: add;
        Declared: remove, source, delete = false;
    }
    SyncCatalogsRequest {
        Sdk: catalog_ids;
        Basic: catalogs(Catalog), validation_mode;
        Declared: delete_missing = false, dry_run = false, item_availability_updates,
            item_availability_queries;
    }
    Catalog {
        Record: name;
        Hint: update_frequency;
        Basic: catalog_id, items;
        Declared: url, feed_format, feed_field_mappings, ids, gtins, tags, category, query,
            conversion_events, content_id_type;
    }
    SyncEventSourcesRequest {
        Basic: event_sources(EventSourceToSync);
        Declared: delete_missing = false;
    }
    EventSourceToSync {
        Sdk: event_types, value_currencies, allowed_domains;
        Record: name, action_source, surface;
    }
    LogEventRequest {
        Basic: events(Event);
        Declared: test_event_code;
    }
    Event {
        Basic: user_match, custom_data, action_source, event_source_url, custom_event_name;
        Declared: surface;
    }
}
