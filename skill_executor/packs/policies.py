"""A pack's policies, made ready to run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from hardware_profiles.schema import Profile
from skill_executor.packs.schema import Pack
from skill_executor.packs.tensors import read_weights
from skill_executor.policies.addresses import Servers, address_of
from skill_executor.policies.identity import PROBES, Identity, of_server, of_weights, of_words
from skill_executor.policies.inference import LoadedPolicy
from skill_executor.policies.layers import as_onnx, layers_of
from skill_executor.policies.onnx_model import load_onnx, size_misfit
from skill_executor.policies.openpi import OpenpiModel
from skill_executor.policies.schema import Policy
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultCode, FaultError

Identities = Mapping[str, Identity]


@dataclass(frozen=True)
class Policies:
    """Those that its steps run."""

    pack: str
    declared: Mapping[str, Policy]
    models: Mapping[str, bytes]
    """As ONNX, of those that have weights."""
    local: Mapping[str, LoadedPolicy]
    weights: Identities

    @classmethod
    def of(cls, place: str, pack: Pack, files: Mapping[str, bytes]) -> "Policies":
        declared, models, local, weights = pack.policies_run(), {}, {}, {}
        for name, policy in declared.items():
            if not policy.weights:
                continue
            where, content = f"{place}/{policy.weights}", files[policy.weights]
            weights[name] = of_weights(content)
            if policy.weights.endswith(".safetensors"):
                content = as_onnx(layers_of(where, policy, read_weights(where, content)))
            models[name], local[name] = content, load_onnx(where, policy, content)
        return cls(pack.name, declared, models, local, weights)

    @property
    def served(self) -> dict[str, Policy]:
        return {name: policy for name, policy in self.declared.items() if policy.protocol}

    def misfits(self, profile: Profile) -> Iterator[str]:
        for name, loaded in self.local.items():
            if why := size_misfit(loaded.policy, self.models[name], len(profile.arm.names)):
                yield f"On {profile.name}, the policy {name} {why}"

    def loaded(
        self, servers: Servers, profile: Profile, known: Identities
    ) -> dict[str, LoadedPolicy]:
        """A server that is `known` is questioned before each run. Raises InputError."""
        loaded = dict(self.local)
        for name, policy in self.served.items():
            address = address_of(self.pack, name, servers)
            vet = partial(_vet, known[name], address, policy, profile) if name in known else None
            loaded[name] = LoadedPolicy(
                policy, partial(OpenpiModel, address, policy, vet), PROBES * bool(vet)
            )
        return loaded

    def identities(self, servers: Servers, profile: Profile) -> dict[str, Identity]:
        found = dict(self.weights)
        for name, policy in self.served.items():
            try:
                found[name] = of_server(
                    address_of(self.pack, name, servers), policy, profile, first=True
                )
            except FaultError as error:
                raise InputError(f"The policy {name} cannot be probed: {error}.") from error
        return found

    def lapse(self, servers: Servers, profile: Profile, known: Identities) -> str | None:
        """Why a server is not, or may not be, the one that is known."""
        for name, policy in self.served.items():
            try:
                address = address_of(self.pack, name, servers)
                _refuse(known[name].difference(of_server(address, policy, profile, first=False)))
            except FaultError as error:
                return f"for the policy {name}, {error}"
        return None


def _vet(known: Identity, address: str, policy: Policy, profile: Profile, metadata: object) -> None:
    """The probes have a connection of their own, since a server may have a memory."""
    _refuse(known.difference_in_words(of_words(metadata)))
    _refuse(known.difference(of_server(address, policy, profile, first=False)))


def _refuse(difference: str | None) -> None:
    if difference:
        raise FaultError(FaultCode.POLICY_CHANGED, f"its server has been replaced: {difference}")
