package dev.stepline.testing;

import dev.stepline.connectors.Cleanup;
import dev.stepline.workflow.EmbeddedBroker;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Path;
import java.util.Properties;
import org.gaul.s3proxy.BlobStores;
import org.gaul.s3proxy.S3Proxy;
import org.gaul.s3proxy.auth.AuthenticationType;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.kafka.KafkaContainer;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.http.urlconnection.UrlConnectionHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.s3.S3Client;

/**
 * A Kafka broker and an S3 server for the whole test run: containers where Docker runs, and
 * otherwise the embedded broker and S3Proxy.
 */
public final class Servers {
  public static final String BUCKET = "stepline-test";

  private static final String KEY = System.getenv("AWS_ACCESS_KEY_ID");
  private static final String SECRET = System.getenv("AWS_SECRET_ACCESS_KEY");
  private static final int S3_PORT = 8333;
  private static final boolean DOCKER = DockerClientFactory.instance().isDockerAvailable();
  private static final Cleanup AT_EXIT = new Cleanup();

  private static String kafka;
  private static URI s3;

  private Servers() {}

  public static synchronized String kafka() {
    if (kafka == null && DOCKER) {
      KafkaContainer container = AT_EXIT.open(() -> new KafkaContainer("apache/kafka:4.4.0"));
      container.start();
      kafka = container.getBootstrapServers();
    } else if (kafka == null) {
      Path data = AT_EXIT.temporaryFolder("stepline-test-kafka-");
      kafka = AT_EXIT.open(() -> EmbeddedBroker.start(data)).bootstrap();
    }
    return kafka;
  }

  public static synchronized URI s3() throws Exception {
    if (s3 == null) {
      s3 = DOCKER ? startSeaweed() : startS3Proxy();
      try (S3Client client = s3Client()) {
        client.createBucket(request -> request.bucket(BUCKET));
      }
    }
    return s3;
  }

  public static S3Client s3Client() throws Exception {
    return S3Client.builder()
        .endpointOverride(s3())
        .region(Region.US_EAST_1)
        .forcePathStyle(true)
        .httpClient(UrlConnectionHttpClient.create())
        .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
        .build();
  }

  /** A loopback port that is ours and that nothing listens on, until the socket is closed. */
  public static Socket deadPort() throws IOException {
    Socket socket = new Socket();
    socket.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    return socket;
  }

  private static URI startSeaweed() {
    GenericContainer<?> container =
        AT_EXIT.open(() -> new GenericContainer<>("chrislusf/seaweedfs:4.18"));
    container
        .withCommand("server", "-s3")
        .withEnv("AWS_ACCESS_KEY_ID", KEY)
        .withEnv("AWS_SECRET_ACCESS_KEY", SECRET)
        .withExposedPorts(S3_PORT)
        .start();
    return URI.create("http://" + container.getHost() + ":" + container.getMappedPort(S3_PORT));
  }

  private static URI startS3Proxy() throws Exception {
    S3Proxy proxy =
        S3Proxy.builder()
            .blobStore(BlobStores.create("transient", new Properties()))
            .awsAuthentication(AuthenticationType.AWS_V2_OR_V4, KEY, SECRET)
            .endpoint(URI.create("http://127.0.0.1:0"))
            .build();
    proxy.start();
    AT_EXIT.onClose(proxy::stop);
    return URI.create("http://127.0.0.1:" + proxy.getPort());
  }
}
