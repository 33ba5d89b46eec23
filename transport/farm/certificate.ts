import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { SubjectAlternativeNameExtension, X509CertificateGenerator } from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** Members pin it, so it needs no authority. Nor does it expire: that would cut them all off at once. */
export async function makeCertificate(hosts: string[]): Promise<{ certificate: string; key: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const names = [...new Set(hosts)].map((value) => ({ type: isIP(value) ? "ip" : "dns", value }) as const);
  const certificate = await X509CertificateGenerator.createSelfSigned(
    {
      name: "CN=acpbus",
      notBefore: new Date("2020-01-01"),
      notAfter: new Date("2120-01-01"),
      signingAlgorithm: ALGORITHM,
      keys,
      extensions: [new SubjectAlternativeNameExtension(names)],
    },
    webcrypto as Parameters<typeof X509CertificateGenerator.createSelfSigned>[1],
  );
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return { certificate: `${certificate.toString("pem")}\n`, key: key.toString() };
}
