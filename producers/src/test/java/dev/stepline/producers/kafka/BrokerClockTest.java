package dev.stepline.producers.kafka;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.avro.CaptureRequest;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class BrokerClockTest {
  private static final long KAFKA_MS = 1_800_000_000_000L;
  private static final long EXPIRES_NS = 1_800_000_030_000_000_000L;
  private static final long FOUR_MINUTES_NS = 240_000_000_000L;

  private final List<String> said = new ArrayList<>();
  private final BrokerClock clock = new BrokerClock(said::add);

  @BeforeAll
  static void trustTheSchemas() {
    AvroTrust.ensure();
  }

  private static CaptureRequest request(boolean automatic) {
    return new CaptureRequest("run", "id", 8, "test", EXPIRES_NS, automatic, null);
  }

  private void observe(long aheadMs, long roundTripMs) {
    clock.observe(KAFKA_MS + aheadMs, KAFKA_MS + aheadMs + roundTripMs, KAFKA_MS);
  }

  @Test
  void aHostThatIsAheadSaysSoOnceAndStillTakesRequests() {
    observe(240_000, 30);
    observe(240_000, 10);
    assertThat(said).singleElement().asString().contains("240 s ahead of Kafka's");
    assertThat(clock.asReceived(request(false)).getExpiresNs())
        .isEqualTo(EXPIRES_NS + FOUR_MINUTES_NS);
    assertThat(clock.asReceived(request(true)).getExpiresNs()).isEqualTo(EXPIRES_NS);
    assertThat(clock.toSend(request(false)).getExpiresNs()).isEqualTo(EXPIRES_NS);
    observe(0, 10);
    assertThat(said).last().asString().contains("agrees");
    assertThat(clock.asReceived(request(false)).getExpiresNs()).isEqualTo(EXPIRES_NS);
  }

  @Test
  void thePlansOfAHostThatIsBehindLastForTheOthers() {
    observe(-240_000, 30);
    assertThat(said).singleElement().asString().contains("240 s behind Kafka's");
    assertThat(clock.toSend(request(false)).getExpiresNs()).isEqualTo(EXPIRES_NS + FOUR_MINUTES_NS);
  }

  @Test
  void anOutageOrASmallDifferenceIsNoSkew() {
    observe(-600_000, 600_010);
    observe(0, 600_000);
    observe(3_000, 10);
    assertThat(said).isEmpty();
  }
}
