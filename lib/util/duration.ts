const AMOUNT = String.raw`(\d+(?:[.,]\d+(?=\D$))?)`; // Only the last part may have a fraction.
const TIME = `(?:${AMOUNT}H)?(?:${AMOUNT}M)?(?:${AMOUNT}S)?`;
const DURATION = new RegExp(`^P(?!$)(?:${AMOUNT}W)?(?:${AMOUNT}D)?(?:T(?!$)${TIME})?$`);
const SECONDS_PER_UNIT = [604_800, 86_400, 3600, 60, 1];

export const DURATION_EXAMPLES = 'a duration such as 45s, 5m or 1h30m';

/**
 * Parses an ISO 8601 duration (`P1DT2H`) or its time part alone (`1h30m`), in any letter case, into whole seconds.
 * Returns undefined if it is malformed.
 */
export function parseDuration(text: string): number | undefined {
  const upper = text.trim().toUpperCase();
  const amounts = DURATION.exec(upper.startsWith('P') ? upper : `PT${upper}`)?.slice(1);
  if (amounts === undefined) return undefined;
  const parts = SECONDS_PER_UNIT.map((seconds, unit) => seconds * Number(amounts[unit]?.replace(',', '.') ?? 0));
  // Round to milliseconds first, or floating-point error would make 4.1m 245 seconds instead of 246.
  const total = Math.floor(Math.round(parts.reduce((sum, part) => sum + part) * 1000) / 1000);
  return Number.isSafeInteger(total) ? total : undefined;
}
