import { untilAborted } from './abortable.ts';
import type { Credentials, PluginTerms } from './credentials.ts';
import type { Endpoint } from './endpoint.ts';
import { basicCredentialsIn, userinfoOf } from './urls.ts';

/** Hiding every "a" would garble a message, and give the password away by where the gaps are. */
const SHORTEST_SECRET = 4;

/** An endpoint's current credentials. However many requests need new ones, they share one fetch. */
export class Login {
  readonly #endpoint: Endpoint;
  readonly #terms: PluginTerms;
  readonly #secrets: Set<string>;
  #current: Credentials | undefined;
  #fetching: Promise<Credentials> | undefined;

  constructor(endpoint: Endpoint, terms: PluginTerms) {
    this.#endpoint = endpoint;
    this.#terms = terms;
    const urls = [endpoint.server, endpoint.proxy].filter((url) => url !== undefined);
    this.#secrets = new Set(
      urls.flatMap((url) => [basicCredentialsIn(url) ?? '', url.password || url.username, userinfoOf(url).password]),
    );
  }

  async credentials(signal: AbortSignal): Promise<Credentials> {
    if (this.#current && Date.now() < this.#current.expiresAt) return this.#current;
    return untilAborted((this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined))), signal);
  }

  /** For credentials that the server has refused. Those that have already replaced them stay. */
  discard(refused: Credentials): void {
    if (this.#current === refused) this.#current = undefined;
  }

  /** Takes out every credential used so far, as gateways echo headers in their errors. */
  readonly redact = (text: string): string =>
    [...this.#secrets]
      .filter((secret) => secret.length >= SHORTEST_SECRET)
      .sort((a, b) => b.length - a.length)
      .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);

  async #fetch(): Promise<Credentials> {
    this.#current = await this.#endpoint.credentials(this.#terms);
    for (const secret of this.#current.secrets) this.#secrets.add(secret).add(encodeURIComponent(secret));
    return this.#current;
  }
}
