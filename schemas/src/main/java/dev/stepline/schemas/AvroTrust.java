package dev.stepline.schemas;

import org.apache.avro.util.ClassSecurityValidator;

/** Avro builds only classes that it has been told to trust; this adds Stepline's own. */
public final class AvroTrust {
  static {
    ClassSecurityValidator.setGlobal(
        ClassSecurityValidator.composite(
            ClassSecurityValidator.getGlobal(),
            type -> type.getName().startsWith("dev.stepline.")));
  }

  private AvroTrust() {}

  /** Call before reading or writing records. The class initialiser does the work, once. */
  public static void ensure() {}
}
