const UNKNOWN = "–";

export function percent(share) {
  if (share == null) return UNKNOWN;
  if (share > 0.99 && share < 1) return ">99%";
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

export const count = (number) =>
  number == null ? UNKNOWN : number.toLocaleString("en", { maximumFractionDigits: +(number < 10) });

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function signed(number) {
  const size = Math.abs(number).toFixed(2);
  return Number(size) ? `${number < 0 ? "−" : "+"}${size}` : size;
}

export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}

export const day = (iso) => iso.slice(0, 10);
export const moment = (iso) => `${day(iso)} ${iso.slice(11, 16)} UTC`;
export const clock = (iso) => iso.slice(11, 19);
