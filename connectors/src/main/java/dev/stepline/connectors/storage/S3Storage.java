package dev.stepline.connectors.storage;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Digests;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.commons.io.FilenameUtils;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.core.exception.ApiCallTimeoutException;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.http.urlconnection.UrlConnectionHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.regions.providers.AwsProfileRegionProvider;
import software.amazon.awssdk.regions.providers.AwsRegionProviderChain;
import software.amazon.awssdk.regions.providers.DefaultAwsRegionProviderChain;
import software.amazon.awssdk.regions.providers.SystemSettingsRegionProvider;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.S3ClientBuilder;
import software.amazon.awssdk.services.s3.model.CompletedPart;
import software.amazon.awssdk.services.s3.model.HeadObjectResponse;
import software.amazon.awssdk.services.s3.model.NoSuchBucketException;
import software.amazon.awssdk.services.s3.model.S3Exception;

/** A prefix in a bucket of S3 or of a store that speaks its protocol. */
final class S3Storage implements Storage {
  static final String SCHEME = "s3://";

  private static final long PART_BYTES = 16L << 20;
  private static final int MOST_PARTS = 10_000;
  private static final String DIGEST = "sha256";
  private static final int ATTEMPTS = 5;
  private static final int NOT_FOUND = 404;
  private static final int FIRST_SERVER_ERROR = 500;

  /** The first request gets little time, so that a wrong address is reported within seconds. */
  private static final Duration FIRST_CONTACT = Duration.ofSeconds(8);

  private final S3Client client;
  private final String bucket;
  private final String prefix;
  private volatile boolean bucketSeen;

  private S3Storage(S3Client client, String bucket, String prefix) {
    this.client = client;
    this.bucket = bucket;
    this.prefix = prefix;
  }

  static Storage connect(String location, S3Options options) {
    String[] parts = location.substring(SCHEME.length()).split("/", 2);
    String prefix = parts.length == 1 ? "" : parts[1].replaceAll("^/+|/+$", "");
    if (!parts[0].matches("[A-Za-z0-9][\\w.-]*")) {
      throw new BadInputException(location + ": give s3://bucket/prefix");
    }
    try {
      return new S3Storage(client(options), parts[0], prefix.isEmpty() ? "" : prefix + "/");
    } catch (SdkException | IllegalArgumentException e) {
      throw BadInputException.of(location, e);
    }
  }

  private static S3Client client(S3Options options) {
    boolean custom =
        options.endpoint() != null
            || System.getenv("AWS_ENDPOINT_URL_S3") != null
            || System.getenv("AWS_ENDPOINT_URL") != null;
    S3ClientBuilder builder =
        S3Client.builder()
            .httpClientBuilder(
                UrlConnectionHttpClient.builder()
                    .connectionTimeout(Duration.ofSeconds(3))
                    .socketTimeout(Duration.ofSeconds(60)))
            .region(options.region() != null ? Region.of(options.region()) : defaultRegion(custom))
            .crossRegionAccessEnabled(!custom)
            .forcePathStyle(requireNonNullElse(options.pathStyle(), custom))
            // Some stores refuse checksum trailers and chunked bodies, or save their framing.
            .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
            .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
            .serviceConfiguration(s3 -> s3.chunkedEncodingEnabled(false))
            .overrideConfiguration(
                config -> config.retryStrategy(retry -> retry.maxAttempts(ATTEMPTS)));
    return (options.endpoint() == null ? builder : builder.endpointOverride(options.endpoint()))
        .build();
  }

  /** The machine's own AWS region says nothing about another store, so that is not asked for. */
  private static Region defaultRegion(boolean customEndpoint) {
    try {
      return (customEndpoint
              ? new AwsRegionProviderChain(
                  new SystemSettingsRegionProvider(), new AwsProfileRegionProvider())
              : new DefaultAwsRegionProviderChain())
          .getRegion();
    } catch (SdkException unset) {
      return Region.US_EAST_1;
    }
  }

  @Override
  public String location() {
    return (SCHEME + bucket + "/" + prefix).replaceFirst("/$", "");
  }

  @Override
  public String uri() {
    return location();
  }

  @Override
  public Storage child(String name) {
    S3Storage child = new S3Storage(client, bucket, prefix + name + "/");
    child.bucketSeen = bucketSeen;
    return child;
  }

  @Override
  public List<String> folders() {
    requireBucket();
    return call(
        () ->
            client
                .listObjectsV2Paginator(
                    request -> request.bucket(bucket).prefix(prefix).delimiter("/"))
                .commonPrefixes()
                .stream()
                .map(
                    folder ->
                        folder.prefix().substring(prefix.length(), folder.prefix().length() - 1))
                .toList());
  }

  @Override
  public List<String> files() {
    requireBucket();
    return call(
        () ->
            client
                .listObjectsV2Paginator(
                    request -> request.bucket(bucket).prefix(prefix).delimiter("/"))
                .contents()
                .stream()
                .map(file -> file.key().substring(prefix.length()))
                .filter(name -> !name.isEmpty())
                .sorted()
                .toList());
  }

  @Override
  public void requireWritable() {
    requireBucket();
  }

  @Override
  public void tryWriting() {
    requireBucket();
    String key = prefix + ".stepline-probe";
    call(
        () ->
            client.putObject(
                request -> request.bucket(bucket).key(key), RequestBody.fromString("probe")));
    try {
      client.deleteObject(request -> request.bucket(bucket).key(key));
    } catch (SdkException notAllowed) {
      // The service never deletes, so its key need not be able to.
    }
  }

  /** A listing, unlike a HEAD request, says why it failed. */
  private void requireBucket() {
    if (!bucketSeen) {
      call(
          () ->
              client.listObjectsV2(
                  request ->
                      request
                          .bucket(bucket)
                          .prefix(prefix)
                          .maxKeys(1)
                          .overrideConfiguration(config -> config.apiCallTimeout(FIRST_CONTACT))));
      bucketSeen = true;
    }
  }

  @Override
  public boolean exists(String name) {
    return stampOf(name) != null;
  }

  @Override
  public @Nullable Stamp stampOf(String name) {
    HeadObjectResponse head = headOf(name);
    return head == null
        ? null
        : new Stamp(head.contentLength(), head.lastModified() + " " + head.eTag());
  }

  private @Nullable HeadObjectResponse headOf(String name) {
    requireBucket();
    try {
      return client.headObject(request -> request.bucket(bucket).key(prefix + name));
    } catch (SdkException e) {
      if (e instanceof S3Exception refusal && refusal.statusCode() == NOT_FOUND) {
        return null;
      }
      throw failure(e);
    }
  }

  @Override
  public byte[] read(String name, long offset, int length) {
    String range = "bytes=" + offset + "-" + (offset + length - 1);
    return call(() ->
            client.getObjectAsBytes(
                request -> request.bucket(bucket).key(prefix + name).range(range)))
        .asByteArray();
  }

  @Override
  public InputStream open(String name) {
    return call(() -> client.getObject(request -> request.bucket(bucket).key(prefix + name)));
  }

  @Override
  public void replace(List<Path> files) {
    remove(files.get(files.size() - 1).getFileName().toString());
    put(files);
  }

  @Override
  public void remove(String name) {
    if (exists(name)) {
      call(() -> client.deleteObject(request -> request.bucket(bucket).key(prefix + name)));
    }
  }

  @Override
  public boolean holds(Attachment file) {
    return holds(file, digestOf(file.file()));
  }

  /** An ETag is no checksum for a file in parts, so an attachment carries its own. */
  private boolean holds(Attachment file, String digest) {
    HeadObjectResponse head = headOf(file.key());
    return head != null
        && head.metadata().entrySet().stream()
            .anyMatch(
                field ->
                    field.getKey().equalsIgnoreCase(DIGEST) && field.getValue().equals(digest));
  }

  @Override
  public void attach(Attachment file) {
    String digest = digestOf(file.file());
    if (!holds(file, digest)) {
      put(prefix + file.key(), file.file(), Map.of(DIGEST, digest));
    }
  }

  private static String digestOf(Path file) {
    MessageDigest digest = Digests.sha256();
    try (InputStream in = new DigestInputStream(Files.newInputStream(file), digest)) {
      in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
    return HexFormat.of().formatHex(digest.digest());
  }

  @Override
  public void put(List<Path> files) {
    files.forEach(file -> put(prefix + file.getFileName(), file, Map.of()));
  }

  private void put(String key, Path file, Map<String, String> metadata) {
    if (file.toFile().length() > PART_BYTES) {
      putInParts(key, file, metadata);
    } else {
      call(
          () ->
              client.putObject(
                  request ->
                      request
                          .bucket(bucket)
                          .key(key)
                          .contentType(contentType(key))
                          .metadata(metadata),
                  RequestBody.fromFile(file)));
    }
  }

  private void putInParts(String key, Path file, Map<String, String> metadata) {
    String uploadId =
        call(() ->
                client.createMultipartUpload(
                    request ->
                        request
                            .bucket(bucket)
                            .key(key)
                            .contentType(contentType(key))
                            .metadata(metadata)))
            .uploadId();
    long sizeBytes = file.toFile().length();
    int partBytes = Math.toIntExact(Math.max(PART_BYTES, sizeBytes / MOST_PARTS + 1));
    List<CompletedPart> parts = new ArrayList<>();
    try (InputStream content = Files.newInputStream(file)) {
      for (long sent = 0; sent < sizeBytes; sent += partBytes) {
        int number = parts.size() + 1;
        String tag =
            client
                .uploadPart(
                    request ->
                        request.bucket(bucket).key(key).uploadId(uploadId).partNumber(number),
                    RequestBody.fromBytes(content.readNBytes(partBytes)))
                .eTag();
        parts.add(CompletedPart.builder().partNumber(number).eTag(tag).build());
      }
      client.completeMultipartUpload(
          request ->
              request
                  .bucket(bucket)
                  .key(key)
                  .uploadId(uploadId)
                  .multipartUpload(all -> all.parts(parts)));
    } catch (IOException | SdkException e) {
      BadInputException failure = failure(e);
      try {
        client.abortMultipartUpload(request -> request.bucket(bucket).key(key).uploadId(uploadId));
      } catch (SdkException alsoFailed) {
        failure.addSuppressed(alsoFailed);
      }
      throw failure;
    }
  }

  private static String contentType(String key) {
    return switch (FilenameUtils.getExtension(key)) {
      case "html" -> "text/html; charset=utf-8";
      case "json" -> "application/json";
      default -> "application/octet-stream";
    };
  }

  private <T> T call(Supplier<T> request) {
    try {
      return request.get();
    } catch (SdkException | UncheckedIOException e) {
      throw failure(e);
    }
  }

  private BadInputException failure(Exception e) {
    String cause;
    if (e instanceof NoSuchBucketException) {
      cause = "the bucket " + bucket + " does not exist";
    } else if (e instanceof S3Exception refusal) {
      cause =
          "the store answered "
              + refusal.statusCode()
              + " "
              + requireNonNullElse(refusal.awsErrorDetails().errorCode(), "with no reason");
    } else if (String.valueOf(e.getMessage()).startsWith("Unable to load credentials")) {
      cause =
          "no AWS credentials found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
    } else if (e instanceof ApiCallTimeoutException) {
      cause = "the S3 endpoint did not answer in " + FIRST_CONTACT.toSeconds() + " s";
    } else {
      cause = "the S3 request failed: " + BadInputException.describe(e);
    }
    boolean passing =
        e instanceof ApiCallTimeoutException
            || (e instanceof S3Exception answer
                && (answer.isThrottlingException() || answer.statusCode() >= FIRST_SERVER_ERROR));
    return passing
        ? new StorageBusyException(location() + ": " + cause, e)
        : new BadInputException(location() + ": " + cause, e);
  }

  @Override
  public void close() {
    client.close();
  }
}
