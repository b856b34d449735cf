"""The routes for campaigns."""

from apicrawler.crawls.campaigns.applying import apply_campaign
from apicrawler.crawls.campaigns.totals import campaign_views, campaign_with_crawls
from apicrawler.server.descriptions import Parameter
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import AppliedCampaign, Campaign, CampaignWithCrawls, StoppedCrawls

routes = Routes()

_FLAGS = (
    Parameter("dry_run", "Only say what would change.", bool, False),
    Parameter("stop_missing", "Stop the campaign's crawls that the body does not have.", bool, False),
)


@routes.on("GET", "/campaigns", summary="List the campaigns with their totals", replies={200: list[Campaign]})
def list_campaigns(asked: Asked) -> Reply:
    with asked.service.engine.context.database.read() as db:
        return json_reply(campaign_views(db))


@routes.on(
    "POST",
    "/campaigns",
    _FLAGS,
    summary="Make a campaign agree with its description",
    body="apicrawler.server.crawl_schema:NewCampaign",
    replies={200: AppliedCampaign},
    errors=(409,),
)
def apply(asked: Asked) -> Reply:
    flags = {flag.name: asked.flag(flag.name) for flag in _FLAGS}
    return json_reply(apply_campaign(asked.service, asked.json(), asked.caller, **flags))


@routes.on("GET", "/campaign/{id}", summary="Show a campaign with its crawls", replies={200: CampaignWithCrawls})
def show_campaign(asked: Asked, name: str) -> Reply:
    with asked.service.engine.context.database.read() as db:
        return json_reply(campaign_with_crawls(db, name))


@routes.on("POST", "/campaign/{id}/stop", summary="Stop all its crawls", replies={200: StoppedCrawls})
def stop_campaign(asked: Asked, name: str) -> Reply:
    return json_reply({"stopped": asked.service.stop_campaign(name)})
