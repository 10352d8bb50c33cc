"""The two profiles that no policy spells out: that of the command `drain`, and the guard's."""

from dataclasses import replace

from host.policy.document import PolicyDocument, ProfileSection
from host.policy.evictor_args import EvictorArgs
from host.policy.model import Drain, Profile, Step
from host.policy.profiles import IN_PROCESS_TIMEOUT, ProfileResolver
from host.policy.webhooks import CallSettings
from host.strategies.draining import drain_nodes, guard_drains
from webhook_sdk import LabelSelector

# The other tool has decided that the pod goes, and would not ask about any of these.
GUARD = Drain(by_another_tool=True, force=True, allow_downtime=True, delete_empty_dirs=True)


def drain_profile(resolver: ProfileResolver, document: PolicyDocument, drain: Drain) -> Profile:
    """Builds the profile, which has the policy's safeguards and vetoes, and sees every node."""
    name, function = ("(guard)", guard_drains) if drain.by_another_tool else ("drain", drain_nodes)
    entries = [entry for section in document.profiles for entry in section.plugin_config]
    veto_args = {e.name: e for e in reversed(entries) if e.name in document.vetoes}
    section = ProfileSection(name=name, plugin_config=tuple(veto_args.values()))
    settings = CallSettings(
        timeout=IN_PROCESS_TIMEOUT, max_evictions_per_cycle=None, include=function.include
    )
    # As for kubectl, a hostPath volume keeps no pod, since its data outlasts the pod.
    evictor = EvictorArgs(
        evict_system_critical_pods=True,
        evictable_host_paths=("/",),
        evict_empty_dir_pods=drain.delete_empty_dirs,
    )
    return replace(
        resolver.resolve(section, ("vetoes",)),
        node_selector=LabelSelector(),
        evictor=evictor,
        placement_check=True,
        deschedule=(Step(function.name, function, {}, settings),),
        drain=drain,
    )
