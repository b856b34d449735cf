"""X's replies as posts and accounts. Both of its vocabularies, "tweet" and "post", are read."""

from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from apicrawler.dates import platform_date
from apicrawler.model import Account, Gap, Post, Reference
from apicrawler.platforms.reading import counts, each, same, web_links
from apicrawler.urls import clean_url

_Id = Annotated[str, Meta(min_length=1, max_length=30)]


class Image(Struct, gc=False):
    url: str | None = None


class Link(Struct, gc=False):
    url: str | None = None
    expanded_url: str | None = None
    unwound_url: str | None = None
    media_key: str | None = None
    images: list[Image] | None = None


class Entity(Struct, gc=False):
    tag: str | None = None
    id: str | None = None


class Entities(Struct, gc=False):
    urls: list[Link] | None = None
    hashtags: list[Entity] | None = None
    mentions: list[Entity] | None = None


class Note(Struct, gc=False):
    text: str | None = None
    entities: Entities | None = None


class Article(Struct, gc=False):
    title: str | None = None


class Referenced(Struct, gc=False):
    type: str
    id: str


class Attachments(Struct, gc=False):
    media_keys: list[str] | None = None
    poll_ids: list[str] | None = None


class Withheld(Struct, gc=False):
    copyright: bool | None = None
    country_codes: list[str] | None = None


class Geo(Struct, gc=False):
    place_id: str | None = None


class Metrics(Struct, gc=False):
    like_count: int | None = None
    reply_count: int | None = None
    retweet_count: int | None = None
    repost_count: int | None = None
    impression_count: int | None = None
    followers_count: int | None = None
    tweet_count: int | None = None
    post_count: int | None = None


class Tweet(Struct, gc=False):
    id: _Id
    text: str
    author_id: str | None = None
    created_at: str | None = None
    conversation_id: str | None = None
    lang: str | None = None
    entities: Entities | None = None
    note_tweet: Note | None = None
    note_post: Note | None = None
    article: Article | None = None
    referenced_tweets: list[Referenced] | None = None
    referenced_posts: list[Referenced] | None = None
    attachments: Attachments | None = None
    geo: Geo | None = None
    withheld: Withheld | None = None
    edit_history_tweet_ids: list[str] | None = None
    edit_history_post_ids: list[str] | None = None
    public_metrics: Metrics | None = None


class UserEntities(Struct, gc=False):
    url: Entities | None = None
    description: Entities | None = None


class Author(Struct, gc=False):
    id: _Id
    username: str | None = None
    name: str | None = None
    protected: bool | None = None
    public_metrics: Metrics | None = None


class User(Author, gc=False):
    created_at: str | None = None
    description: str | None = None
    location: str | None = None
    profile_image_url: str | None = None
    profile_banner_url: str | None = None
    entities: UserEntities | None = None


class Media(Struct, gc=False):
    media_key: str
    url: str | None = None
    preview_image_url: str | None = None
    variants: list[Image] | None = None
    alt_text: str | None = None


class PollOption(Struct, gc=False):
    label: str
    position: int = 0


class Poll(Struct, gc=False):
    id: str
    options: list[PollOption] = []


class Place(Struct, gc=False):
    id: str
    full_name: str | None = None


class _Includes[UserT, TweetT, MediaT, PlaceT](Struct):
    users: list[UserT] | None = None
    tweets: list[TweetT] | None = None
    posts: list[TweetT] | None = None
    media: list[MediaT] | None = None
    places: list[PlaceT] | None = None
    polls: list[Raw] | None = None


class Paging(Struct):
    next_token: str | None = None
    newest_id: str | None = None
    oldest_id: str | None = None


class _Reply[UserT, TweetT, MediaT, PlaceT](Struct):
    data: list[TweetT] | None = None
    includes: _Includes[UserT, TweetT, MediaT, PlaceT] | None = None
    errors: list[dict[str, Any]] | None = None
    meta: Paging | None = None


class Reply(_Reply[Raw, Raw, Raw, Raw]):
    """Its items are read one by one, so that an odd one costs no other."""


class SoundPosts(_Reply[Author, Tweet, Media, Place]):
    """A reply of posts in which nothing is odd. It is read in one pass."""


_NO_METRICS = Metrics()


def post_iri(post_id: str) -> str:
    return f"https://x.com/i/status/{post_id}"


def thread_id(post: Post) -> str:
    return post.thread.removesuffix("#thread").rpartition("/")[2] or post.id


def account_iri(user_id: str) -> str:
    return f"https://x.com/i/user/{user_id}"


def to_author(user: Author) -> Account:
    iri = account_iri(user.id)
    return Account(
        id=user.id,
        iri=iri,
        url=f"https://x.com/{user.username}" if user.username else iri,
        handle=user.username or "",
        name=user.name or "",
        flags=["protected"] if user.protected else [],
    )


def posts_written(user: Author) -> int | None:
    metrics = user.public_metrics or _NO_METRICS
    return metrics.post_count if metrics.tweet_count is None else metrics.tweet_count


def to_profile(user: User) -> Account:
    account = to_author(user)
    entities = user.entities or UserEntities()
    links = [link for part in (entities.url, entities.description) if part for link in part.urls or ()]
    account.url = web_links([account.url])[0]
    account.description = user.description or ""
    account.location = user.location or ""
    account.avatar = user.profile_image_url or ""
    account.created = platform_date(user.created_at)
    account.links = web_links(map(_destination, links))
    account.media = web_links([user.profile_image_url, user.profile_banner_url])
    account.counts = counts(followers=(user.public_metrics or _NO_METRICS).followers_count, posts=posts_written(user))
    return account


def _destination(link: Link) -> str | None:
    return link.unwound_url or link.expanded_url or link.url


def _whole_text(tweet: Tweet) -> str:
    note = tweet.note_tweet or tweet.note_post
    text = note.text if note and note.text else tweet.text
    # X escapes just these three; html.unescape would also turn "?a=1&copy=2" into a sign.
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&" in text else text


def _is_text_withheld(tweet: Tweet) -> bool:
    """Return whether X replaced the text with a notice. A post that is withheld only elsewhere arrives whole."""
    if not (withheld := tweet.withheld):
        return False
    is_global = not {"XX", "XY"}.isdisjoint(withheld.country_codes or ())  # all countries, and DMCA
    return bool(withheld.copyright or is_global or " been withheld in " in tweet.text)


def get_withheld_gap(post_ids: list[str], target: str) -> Gap:
    return Gap("unavailable", f"X withholds these posts' content on legal grounds: {', '.join(post_ids)}.", target)


class PostReader:
    """Joins a reply's posts with what it includes."""

    def __init__(self, reply: Reply | SoundPosts) -> None:
        includes: _Includes[Any, Any, Any, Any] = reply.includes or _Includes()
        self._raws = reply.data
        self.users = {user.id: user for user in each(includes.users, Author, same)}
        self._tweets = {tweet.id: tweet for tweet in each(includes.tweets or includes.posts, Tweet, same)}
        self._media = {media.media_key: media for media in each(includes.media, Media, same)}
        self._places = {place.id: place.full_name for place in each(includes.places, Place, same)}
        self._polls = {poll.id: poll for poll in each(includes.polls, Poll, same)}
        #: The ids of the results of `posts` whose text is only a legal notice.
        self.withheld_ids: list[str] = []

    def posts(self, gaps: list[Gap], target: str) -> list[Post]:
        return each(self._raws, Tweet, self._to_post, gaps, target)

    def _to_post(self, tweet: Tweet) -> Post:
        author = to_author(self.users.get(tweet.author_id) or Author(tweet.author_id)) if tweet.author_id else None
        metrics = tweet.public_metrics or _NO_METRICS
        post = Post(
            id=tweet.id,
            iri=post_iri(tweet.id),
            url=clean_url(f"https://x.com/{(author and author.handle) or 'i'}/status/{tweet.id}") or "https://x.com/",
            text=_whole_text(tweet),
            title=(tweet.article and tweet.article.title) or "",
            author=author,
            created=platform_date(tweet.created_at),
            language=tweet.lang or "",
            location=(tweet.geo and self._places.get(tweet.geo.place_id or "")) or "",
            thread=f"{post_iri(tweet.conversation_id)}#thread" if tweet.conversation_id else "",
            counts=counts(
                likes=metrics.like_count,
                shares=metrics.repost_count if metrics.retweet_count is None else metrics.retweet_count,
                comments=metrics.reply_count,
                views=metrics.impression_count,
            ),
        )
        # Each edit is a new post, whose creation date is that of the edit.
        if tweet.id in (tweet.edit_history_tweet_ids or tweet.edit_history_post_ids or [])[1:]:
            post.modified = post.created
        sources = [tweet]
        for referenced in tweet.referenced_tweets or tweet.referenced_posts or ():
            if referenced.type == "replied_to":
                post.reply_to = post_iri(referenced.id)
            elif referenced.type == "quoted":
                post.quotes = self._reference(referenced.id)
            elif referenced.type == "retweeted":
                post.reposts = self._reference(referenced.id)
                if original := self._tweets.get(referenced.id):  # a retweet's own text is cut
                    credit, colon, _ = post.text.partition(": ")
                    post.text = (credit + colon if colon and credit.startswith("RT @") else "") + post.reposts.text
                    sources.append(original)
        self._add_entities(post, sources)
        self._add_attachment_texts(post, sources)
        if _is_text_withheld(tweet):
            self.withheld_ids.append(post.id)
        return post

    def _reference(self, post_id: str) -> Reference:
        if tweet := self._tweets.get(post_id):
            author = account_iri(tweet.author_id) if tweet.author_id else ""
            return Reference(post_iri(post_id), text=_whole_text(tweet), author_iri=author)
        return Reference(post_iri(post_id))

    def _add_attachment_texts(self, post: Post, sources: list[Tweet]) -> None:
        """A repost can repeat the attachment keys of its original, so each key is read once."""
        if not (attachments := [tweet.attachments for tweet in sources if tweet.attachments]):
            return
        for key in dict.fromkeys(key for attached in attachments for key in attached.media_keys or ()):
            if (media := self._media.get(key)) and media.alt_text:
                post.alt_texts.append(media.alt_text)
        for key in dict.fromkeys(key for attached in attachments for key in attached.poll_ids or ()):
            if poll := self._polls.get(key):
                post.poll_options += [option.label for option in sorted(poll.options, key=attrgetter("position"))]

    def _add_entities(self, post: Post, sources: list[Tweet]) -> None:
        links: list[str | None] = []
        media: list[str | None] = []
        for tweet in sources:
            note = tweet.note_tweet or tweet.note_post
            for entities in (tweet.entities, note and note.entities):
                if not entities:
                    continue
                for link in entities.urls or ():
                    links.append(_destination(link))
                    if link.images:
                        media += [image.url for image in link.images]
                if entities.hashtags:
                    post.tags += [tag.tag for tag in entities.hashtags if tag.tag]
                if entities.mentions:
                    post.mentions += [account_iri(mention.id) for mention in entities.mentions if mention.id]
            for key in (tweet.attachments and tweet.attachments.media_keys) or ():
                if found := self._media.get(key):
                    media += [found.url, found.preview_image_url, *(variant.url for variant in found.variants or ())]
        if links:
            post.links = web_links(links)
        if media:
            post.media = web_links(media)
