"""The fields of each call. One refused field fails a whole call, so some calls are repeated with fewer fields."""

from apicrawler.model import Request, Response
from apicrawler.platforms.facebook.errors import may_refuse_field

# Unlike summary(true), summary(total_count) omits the token owner's own reaction.
_POST_FIELDS = (
    "id,message,message_tags,story,from,created_time,updated_time,permalink_url,full_picture,status_type,parent_id,"
    "place,shares,is_published,is_hidden,is_expired,privacy,targeting,timeline_visibility,"
    "attachments{title,description,type,media_type,url,unshimmed_url,target,media,subattachments},"
    "comments.filter(stream).limit(0).summary(total_count),reactions.limit(0).summary(total_count)"
)
_COMMENT_FIELDS = (
    "id,message,message_tags,created_time,from,parent{id,is_hidden},attachment,permalink_url,like_count,"
    "comment_count,is_hidden,is_private"
)
_BASIC_PAGE_FIELDS = (
    "id,name,username,about,description,category,link,website,picture,fan_count,location,verification_status"
)
_PAGE_FIELDS = f"{_BASIC_PAGE_FIELDS},category_list,cover,followers_count"
_AD_FIELDS = (
    "id,page_id,page_name,bylines,ad_creation_time,ad_delivery_start_time,ad_delivery_stop_time,"
    "ad_creative_bodies,ad_creative_link_titles,ad_creative_link_captions,ad_creative_link_descriptions,"
    "ad_snapshot_url,languages,publisher_platforms,currency,spend,impressions,demographic_distribution,"
    "delivery_by_region"
)
_AD_REACH_FIELDS = (
    "estimated_audience_size,eu_total_reach,total_reach_by_location,age_country_gender_reach_breakdown,"
    "target_ages,target_gender,target_locations,beneficiary_payers"
)
# By step, in the order in which they are tried.
_FIELD_LISTS = {
    "probe": ["id"],
    "search": ["id,name,link,location,verification_status", "id,name"],
    # is_published is omitted only after the same list was refused with it, since it identifies a non-public Page.
    "page": [
        fields + suffix for fields in (_PAGE_FIELDS, _BASIC_PAGE_FIELDS, "id,name") for suffix in (",is_published", "")
    ],
    "timeline": [_POST_FIELDS],
    "post": [_POST_FIELDS],
    "comments": [_COMMENT_FIELDS],
    "ads": [f"{_AD_FIELDS},{_AD_REACH_FIELDS}", _AD_FIELDS],
}


def get_fields(request: Request) -> str:
    return str(request.params.get("fields", _FIELD_LISTS[request.step][0]))


def reduce_fields(request: Request, response: Response) -> Request | None:
    """Return `request` with the next shorter field list, if there is one and `response` may refuse a field."""
    field_lists, index = _FIELD_LISTS[request.step], request.state.get("field_list_index", 0) + 1
    if index >= len(field_lists) or not may_refuse_field(response):
        return None
    return request.with_params(fields=field_lists[index]).with_state(field_list_index=index)


def describe_omitted_fields(request: Request) -> str:
    """Return a gap message that names the content fields which `reduce_fields` removed, or "" if there are none."""
    requested = {*get_fields(request).split(","), "is_published"}
    omitted = [name for name in _FIELD_LISTS[request.step][0].split(",") if name not in requested]
    return f"Facebook refused a field, so these were not requested: {', '.join(omitted)}." if omitted else ""
