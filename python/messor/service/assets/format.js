// Figures as text. Null is an unknown amount, never zero.

export const count = (number) => number.toLocaleString("en-US");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (part, whole = 1) => (whole && part != null ? `${Math.round((100 * part) / whole)}%` : "–");
export const moment = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
export const words = (name) => name.replaceAll("_", " ");

/** Cents, and more digits where cents would hide the amount. */
export function dollars(usd) {
  if (usd == null) return "unknown";
  const digits = Math.abs(usd) >= 1 || !usd ? 2 : Math.min(9, 2 - Math.floor(Math.log10(Math.abs(usd))));
  return usd.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: digits });
}
