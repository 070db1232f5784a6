// Numbers and times as people read them.

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const figure = (number) =>
  Math.abs(number) >= 1000 ? count(Math.round(number)) : String(Number(number.toPrecision(3)));
export const seconds = (number) => (number < 1 ? `${figure(number * 1000)} ms` : `${figure(number)} s`);

// Only a perfect rate reads as 100%.
export const percent = (rate) => `${(rate < 1 ? Math.min(rate * 100, 99.9) : 100).toFixed(1)}%`;

export function points(change) {
  const size = Math.abs(change * 100).toFixed(1);
  return Number(size) ? `${change > 0 ? "+" : "−"}${size}` : "0.0";
}

export function moment(timestamp) {
  const time = new Date(timestamp);
  return Number.isNaN(time.getTime()) ? "" : time.toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
}
