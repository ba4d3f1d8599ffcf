import { Redactor } from '../../redaction/redactor.ts';
import { untilAborted } from '../../util/concurrency.ts';
import type { Credentials, PluginTerms } from './credentials.ts';
import type { Endpoint } from './endpoint.ts';
import { basicCredentialsIn, userinfoOf } from '../http/urls.ts';

/** An endpoint's current credentials. However many requests need new ones, they share one fetch. */
export class Login {
  readonly #endpoint: Endpoint;
  readonly #terms: PluginTerms;
  readonly #redactor = new Redactor();
  #current: Credentials | undefined;
  #fetching: Promise<Credentials> | undefined;

  constructor(endpoint: Endpoint, terms: PluginTerms) {
    this.#endpoint = endpoint;
    this.#terms = terms;
    const urls = [endpoint.server, endpoint.proxy].filter((url) => url !== undefined);
    const secrets = urls.flatMap((url) => [
      basicCredentialsIn(url) ?? '',
      url.password || url.username,
      userinfoOf(url).password,
    ]);
    for (const secret of secrets) this.#redactor.addText(secret);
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
  readonly redact = this.#redactor.redact;

  async #fetch(): Promise<Credentials> {
    this.#current = await this.#endpoint.credentials(this.#terms);
    const forms = this.#current.secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
    for (const form of forms) this.#redactor.addText(form);
    return this.#current;
  }
}
