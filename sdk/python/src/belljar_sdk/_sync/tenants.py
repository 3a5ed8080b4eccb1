# Written by generate.py. Change what it reads, and run it again.
from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .resource import Resource


class Tenants(Resource):
    """A server's tenants and their tokens. Only the operator's token can use this."""

    def create_token(
        self, tenant: str, **options: Unpack[params.CreateTokenParams]
    ) -> models.NewToken:
        return self._call(routes.CREATE_TOKEN, {**options, "tenant": tenant})

    def tokens(self) -> list[models.TokenInfo]:
        return self._call(routes.LIST_TOKENS)

    def revoke_token(self, id: str) -> None:
        self._call(routes.REVOKE_TOKEN, id=id)

    def list(self) -> list[models.TenantInfo]:
        """Each with its quota, and what it uses of that."""
        return self._call(routes.LIST_TENANTS)
