from typing import Unpack

from .. import _routes as routes
from .. import models, params
from .resource import AsyncResource


class AsyncTenants(AsyncResource):
    """A server's tenants and their tokens. Only the operator's token can use this."""

    async def create_token(
        self, tenant: str, **options: Unpack[params.CreateTokenParams]
    ) -> models.NewToken:
        return await self._call(routes.CREATE_TOKEN, {**options, "tenant": tenant})

    async def tokens(self) -> list[models.TokenInfo]:
        return await self._call(routes.LIST_TOKENS)

    async def revoke_token(self, id: str) -> None:
        await self._call(routes.REVOKE_TOKEN, id=id)

    async def list(self) -> list[models.TenantInfo]:
        """Each with its quota, and what it uses of that."""
        return await self._call(routes.LIST_TENANTS)
