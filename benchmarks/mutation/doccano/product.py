"""doccano, with the broker on it. policies/broker.yaml says who is calling."""

import os

from django.core.wsgi import get_wsgi_application

from broker import Broker

os.environ["DJANGO_SETTINGS_MODULE"] = "site_settings"
doccano = get_wsgi_application()


def create_app() -> Broker:
    return Broker(doccano, policies=os.environ["PRODUCT_POLICIES"])
