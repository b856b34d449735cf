"""Tells a redactor the configured secrets, and which platform or server receives each."""

from apicrawler.config import Settings
from apicrawler.platforms.registry import Registry
from apicrawler.redaction import Redactor, Service


def register_secrets(redactor: Redactor, settings: Settings) -> None:
    redactor.keep(settings.secrets())
    for platform in Registry(settings).with_credentials():
        for server, secrets in platform.get_secrets_by_server().items():
            redactor.keep(secrets, Service(platform.name, server))
