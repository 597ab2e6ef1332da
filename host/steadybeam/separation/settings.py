"""The separator's tuning. Powers are ratios, not decibels."""

from typing import NamedTuple


class SeparatorSettings(NamedTuple):
    # The beams. The refiner was trained on these.
    covariance_memory_s: float = 0.4
    prior_s: float = 0.128
    """What the covariance that a beam starts from is worth."""
    background_share: float = 0.5
    """Of that first covariance. The rest is a diffuse field's."""
    least_weight: float = 0.1
    """A bin without the talker counts at most 1 / this as much as one that is all theirs."""
    talkers_share: float = 0.68
    """A bin that the talker explains this well is not learned from: any mismatch would get them cancelled."""
    adaptive_loading: float = 0.008
    null_power: float = 8.0
    """Of another source, relative to the diffuse field. Finite, so that a talker who comes close is not amplified."""
    adaptive_null_power: float = 0.6
    null_memory_s: float = 5.0
    """A source keeps its null for this long after it has fallen silent."""

    # The mix of everyone who speaks.
    fade_s: float = 0.1
    newcomer_power: float = 0.1
    """A monologue gives way to a voice that peaks at this share of its own mean power."""
    monologue_memory_s: float = 2.0
    broadcast_gain: float = 0.25
    """A monologue that goes on through someone else's speech is a broadcast, and stays turned down. At its own level,
    it would mask the start of the next wake word for a detector."""
    broadcast_peak: float = 10.0
    """Over its mean power."""
    broadcast_s: float = 0.4
    """Of talking through them."""
    broadcast_memory_s: float = 120.0
    overlap_s: float = 0.4
    """After this much talking at once the light refiner takes over, and it hands back after as much of one voice."""

    # The fallback on the mask.
    shortfall_memory_s: float = 0.4
    shortfall_db: float = 6.0
    """When the streams are this far under the speech that the mask finds, the fallback is all there."""
    margin_db: float = 1.0
    locked_margin_db: float = 4.0
    """The shortfall that is let be. It is more under a lock beside another source, whose speech the mask finds too."""
    least_left: float = 0.55
    """The open output takes this share of a bin for a person's, though an interferer or a monologue claims it."""
    fallback_share: float = 0.47
    make_up_db: float = 9.0

    # Comfort noise.
    comfort_gain: float = 0.5
    """Of the steady noise's running minimum, which leaves it about 10 dB down."""
    comfort_after_s: float = 0.3

    # The pass-through of unexplained sound.
    noise_margin: float = 8.0
    """The steady noise is a running minimum, which lies well under its mean."""
    echo_margin: float = 6.0
    background_margin: float = 2.0
    background_memory_s: float = 3.0
    after_talk_s: float = 2.5
    """A singer's track is heard only now and then, so the background does not grow for this long after a person."""
    muting_memory_s: float = 0.12
    muting_db: float = 14.0
    """Output this far under the unexplained sound is taken for muting. Taking reverberation off a beam costs less."""
    aimed_muting_db: float = 8.0
    """The same for sound that plainly comes from a locked target, with nobody else about."""
    hysteresis_db: float = 4.0
    note_steadiness: float = 0.92
    """The likeness of spectra a sixth of a second apart, above which a sound is a held note and passes at once."""
    note_gap_s: float = 1.0
    """Song goes on for this long after a held note."""
    opening_db: float = 8.0
    """How much further down the output must be for all of that sound to pass."""
    opening_s: float = 0.1
    target_match: float = 0.22
    """Under a lock, sound passes only if the target's response explains this share of it, beyond chance."""
