package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.avro.TimeParts;
import java.util.function.ToLongFunction;

/** What can take a request's time besides its own prefill and decoding. */
enum HoldUp {
  WAITING(
      TimeParts::getWaitingNs,
      "waiting to be scheduled",
      "Raise --max-num-seqs if the KV cache has room, or add replicas."),
  BEHIND_PREFILL(
      TimeParts::getBehindPrefillNs,
      "behind other requests' prefill",
      "Turn prefix caching on, or serve long prompts from other replicas."),
  PREEMPTED(
      TimeParts::getPreemptedNs,
      "preempted",
      "Give the KV cache more room, or lower --max-num-seqs."),
  SLOW_STEPS(
      TimeParts::getSlowStepsNs,
      "in steps that were slow for their shapes",
      "See the findings of the server's run for those steps."),
  IN_CLIENT(
      TimeParts::getInClientNs,
      "in the client, before they were sent",
      "Raise --concurrency, or lower --rate."),
  UNEXPLAINED(
      TimeParts::getUnexplainedNs,
      "outside the engine's steps",
      "Look at the network, any proxy, and the CPU of the server's front end.");

  // A method reference holds no state.
  @SuppressWarnings("ImmutableEnumChecker")
  private final ToLongFunction<TimeParts> part;

  private final String words;
  private final String advice;

  HoldUp(ToLongFunction<TimeParts> part, String words, String advice) {
    this.part = part;
    this.words = words;
    this.advice = advice;
  }

  long in(TimeParts parts) {
    return part.applyAsLong(parts);
  }

  String words() {
    return words;
  }

  String advice() {
    return advice;
  }
}
