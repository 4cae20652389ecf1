package dev.stepline.schemas;

import java.nio.file.Path;
import java.security.UnrecoverableKeyException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How to reach a Kafka cluster.
 *
 * @param settings any client settings, such as those of SASL and TLS
 */
public record KafkaAccess(String bootstrap, Map<String, String> settings) {
  private static final String BOOTSTRAP = "bootstrap.servers";

  /** Exactness rests on Stepline's own values of these. */
  private static final Set<String> OURS =
      Set.of(
          BOOTSTRAP,
          "group.id",
          "application.id",
          "transactional.id",
          "isolation.level",
          "enable.auto.commit",
          "auto.offset.reset",
          "processing.guarantee",
          "state.dir");

  public KafkaAccess {
    settings = Map.copyOf(settings);
  }

  public static KafkaAccess at(String bootstrap) {
    return new KafkaAccess(bootstrap, Map.of());
  }

  /** Reads a properties file, which may name the brokers itself. Null when neither does. */
  public static @Nullable KafkaAccess of(@Nullable String bootstrap, @Nullable Path settingsFile) {
    if (settingsFile == null) {
      return bootstrap == null ? null : at(bootstrap);
    }
    Map<String, String> settings = SettingsFile.read(settingsFile);
    String address = bootstrap != null ? bootstrap : settings.get(BOOTSTRAP);
    if (address == null) {
      throw new BadInputException(
          settingsFile + ": it has no " + BOOTSTRAP + ", so add --bootstrap");
    }
    return new KafkaAccess(address, settings);
  }

  /** With this setting too, unless the user has given it. */
  public KafkaAccess withDefault(String name, String value) {
    Map<String, String> all = new HashMap<>(settings);
    all.putIfAbsent(name, value);
    return new KafkaAccess(bootstrap, all);
  }

  /** A client's configuration: these defaults, with the user's settings over them. */
  public Map<String, Object> config(Map<String, ?> defaults) {
    Map<String, Object> config = new HashMap<>(defaults);
    config.putIfAbsent("enable.metrics.push", false);
    settings.forEach(
        (name, value) -> {
          if (!OURS.contains(name)) {
            config.put(name, value);
          }
        });
    config.put(BOOTSTRAP, bootstrap);
    return config;
  }

  /** Why a client could not be made. Kafka's own message can quote part of a password. */
  public BadInputException refusal(RuntimeException cause) {
    List<Throwable> causes =
        Stream.<Throwable>iterate(cause, Objects::nonNull, Throwable::getCause).toList();
    if (causes.stream().anyMatch(UnrecoverableKeyException.class::isInstance)) {
      return new BadInputException(
          this + ": a wrong ssl.truststore.password, ssl.keystore.password or ssl.key.password");
    }
    boolean inLogin =
        causes.stream()
            .flatMap(each -> Arrays.stream(each.getStackTrace()))
            .anyMatch(call -> call.getClassName().endsWith(".JaasConfig"));
    return inLogin
        ? new BadInputException(
            this
                + ": sasl.jaas.config cannot be read; put its values in double quotes, and end it with a semicolon")
        : BadInputException.of(this, cause);
  }

  /** The settings can hold passwords, so they are left out. */
  @Override
  public String toString() {
    return "Kafka at " + bootstrap;
  }
}
