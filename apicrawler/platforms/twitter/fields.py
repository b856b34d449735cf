"""The fields and expansions that requests ask for, under X's "tweet" names or its newer "post" names."""

import re
from collections.abc import Mapping

from apicrawler.model import Request, Response
from apicrawler.platforms.twitter.errors import explanation

_POST_FIELDS = (
    "id,text,note_tweet,article,author_id,created_at,conversation_id,in_reply_to_user_id,referenced_tweets,"
    "attachments,entities,geo,lang,context_annotations,public_metrics,possibly_sensitive,reply_settings,source,"
    "withheld,edit_controls,edit_history_tweet_ids,display_text_range,card_uri,community_id"
)
_USER_FIELDS = (
    "id,name,username,created_at,description,entities,location,url,pinned_tweet_id,profile_image_url,"
    "profile_banner_url,protected,public_metrics,verified,verified_type,withheld"
)
# Mentions are not expanded: each would be a billed profile, and `entities` already has their ids and names.
POST_PARAMETERS = {
    "expansions": "author_id,referenced_tweets.id,referenced_tweets.id.author_id,"
    "referenced_tweets.id.attachments.media_keys,attachments.media_keys,"
    "attachments.poll_ids,geo.place_id,edit_history_tweet_ids",
    "tweet.fields": _POST_FIELDS,
    "user.fields": _USER_FIELDS,
    "media.fields": "media_key,type,url,preview_image_url,variants,alt_text,duration_ms,height,width,public_metrics",
    "poll.fields": "id,options,duration_minutes,end_datetime,voting_status",
    "place.fields": "id,name,full_name,place_type,country,country_code,contained_within,geo",
}
USER_PARAMETERS = {"expansions": "pinned_tweet_id", "tweet.fields": _POST_FIELDS, "user.fields": _USER_FIELDS}

# By "tweet" name: the name in X's OpenAPI specification 2.167, or None where that has no equivalent.
_RENAMED_EXPANSIONS = {
    "referenced_tweets.id": "referenced_posts",
    "referenced_tweets.id.author_id": None,
    "referenced_tweets.id.attachments.media_keys": None,
    "entities.note.mentions.username": None,
    "edit_history_tweet_ids": "edit_history_post_ids",
    "pinned_tweet_id": "pinned_post_id",
    "most_recent_tweet_id": "most_recent_post_id",
    "affiliation.user_id": "affiliation",
}
# There, a field that refers to another object is requested as an expansion only.
_RENAMED_FIELDS = {"note_tweet": "note_post"} | dict.fromkeys(
    ("author_id", "in_reply_to_user_id", "referenced_tweets", "affiliation", *_RENAMED_EXPANSIONS)
)
_USES_POST_NAMES = "uses_post_names"
_FIND_TWEET_NAME = re.compile(r"tweet\.fields|referenced_tweets|note_tweet|_tweet_id").search


def get_field_parameters(request: Request, configured: Mapping[str, str]) -> dict[str, str]:
    """Return the non-empty parameters of `configured`, under the names that `request` uses."""
    parameters = dict(configured)
    if request.state.get(_USES_POST_NAMES):
        parameters.setdefault("post.fields", parameters.pop("tweet.fields", ""))
        for name, values in parameters.items():
            renamed = _RENAMED_EXPANSIONS if name == "expansions" else _RENAMED_FIELDS
            parameters[name] = ",".join(filter(None, (renamed.get(value, value) for value in values.split(","))))
    return {name: value for name, value in parameters.items() if value}


def get_post_names_request(request: Request, response: Response) -> Request | None:
    """Return `request` switched to the "post" names if `response` rejects a "tweet" name, and None otherwise."""
    if response.status != 400 or request.state.get(_USES_POST_NAMES) or not _FIND_TWEET_NAME(explanation(response)):
        return None
    # `restarts` changes the key, without which the request would be dropped as a duplicate.
    return request.but(restarts=request.restarts + 1).with_state(**{_USES_POST_NAMES: True})
