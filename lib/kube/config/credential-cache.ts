import { Redactor } from '../../redaction/redactor.ts';
import { untilAborted } from '../../util/concurrency.ts';
import type { Credentials, PluginOptions } from './credentials.ts';
import type { Endpoint } from './endpoint.ts';
import { basicCredentialsOf, userinfoOf } from '../http/urls.ts';

/** Caches an endpoint's credentials. Requests that need new ones at the same time share one fetch. */
export class CredentialCache {
  readonly #endpoint: Endpoint;
  readonly #options: PluginOptions;
  readonly #redactor = new Redactor();
  #current: Credentials | undefined;
  #fetching: Promise<Credentials> | undefined;

  constructor(endpoint: Endpoint, options: PluginOptions) {
    this.#endpoint = endpoint;
    this.#options = options;
    const urls = [endpoint.server, endpoint.proxy].filter((url) => url !== undefined);
    const secrets = urls.flatMap((url) => [
      basicCredentialsOf(url) ?? '',
      url.password || url.username,
      userinfoOf(url).password,
    ]);
    for (const secret of secrets) this.#redactor.addText(secret);
  }

  async get(signal: AbortSignal): Promise<Credentials> {
    if (this.#current && Date.now() < this.#current.expiresAt) return this.#current;
    this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined));
    return untilAborted(this.#fetching, signal);
  }

  /** Discards credentials that the server has rejected, unless newer ones have already replaced them. */
  discard(rejected: Credentials): void {
    if (this.#current === rejected) this.#current = undefined;
  }

  /** Redacts every credential used so far, because gateways echo headers in their errors. */
  readonly redact = this.#redactor.redact;

  async #fetch(): Promise<Credentials> {
    this.#current = await this.#endpoint.credentials(this.#options);
    const forms = this.#current.secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
    for (const form of forms) this.#redactor.addText(form);
    return this.#current;
  }
}
