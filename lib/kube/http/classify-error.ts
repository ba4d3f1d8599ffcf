import { ClusterError, DavitError, messageOf } from '../../errors.ts';
import { ApiError, hasStatus } from '../api-error.ts';
import type { Endpoint } from '../config/endpoint.ts';

/** Faults of the setup, by the code of Node's error. No retry mends them. */
const SETUP_FAULTS: readonly (readonly [RegExp, string])[] = [
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID$/,
    "The certificate is for another name. Check the kubeconfig's server, or set tls-server-name.",
  ],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/, "Check this machine's clock, or have the certificate renewed."],
  [
    /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY)|^CERT_|^INVALID_CA$/,
    "The certificate is signed by an unknown authority. Check the kubeconfig's certificate-authority.",
  ],
  [/ALERT_.*(CERTIFICATE|UNKNOWN_CA)/, "The server wants a client certificate that the context's user doesn't have."],
  [/^ERR_OSSL_/, "The context's client certificate or key is damaged, or they don't belong together."],
  [/^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/, 'That port does not speak TLS.'],
];

/** Whether the same request may succeed later. */
export function isTransient(error: unknown): boolean {
  // A 500 is usually the user's: the server answers so to a field that it doesn't know.
  if (hasStatus(error, 500)) return error.reason === 'ServerTimeout' || isAboutStorage(error);
  if (error instanceof ApiError) return [408, 429, 502, 503, 504].includes(error.status);
  return !(error instanceof DavitError) && adviceFor(error) === undefined;
}

function isAboutStorage({ message }: ApiError): boolean {
  return /^(Internal error occurred: )?(etcdserver:|rpc error: code = Unavailable)/.test(message);
}

/** A server that has just started answers so until it has loaded its accounts, roles and custom kinds. */
export function mayBeWarmingUp(error: unknown): boolean {
  if (hasStatus(error, 403)) return /cannot \w+ (resource|path)|not yet ready/.test(error.message);
  return hasStatus(error, 401) || (hasStatus(error, 404) && !error.objectName);
}

/** Says what broke on the way to the server. A URL's `host` and `origin` leave out its user and password. */
export function unreachable(
  { server, proxy }: Endpoint,
  error: unknown,
  redact: (text: string) => string,
): ClusterError {
  const route = `${server.origin}${proxy ? ` through the proxy at ${proxy.host}` : ''}`;
  // A name with several addresses fails with an error for each. OpenSSL's messages are mostly file names and numbers.
  const first: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const cause = redact((first as { reason?: string }).reason ?? messageOf(first)).replace(/\.?\s*$/, '.');
  return new ClusterError([`Can't reach the cluster at ${route}:`, cause, adviceFor(first) ?? []].flat().join(' '));
}

function adviceFor(error: unknown): string | undefined {
  const { code = '' } = error as NodeJS.ErrnoException;
  return SETUP_FAULTS.find(([codes]) => codes.test(code))?.[1];
}
