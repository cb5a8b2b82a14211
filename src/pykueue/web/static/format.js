const BYTES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const rough = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export const number = (value) => decimal.format(value);

/** Hours, as a number or its text. The smaller they are, the more decimals they get. */
export function hours(value) {
  const digits = value >= 100 ? 0 : value >= 1 ? 1 : value >= 0.01 ? 3 : 5;
  return Number(value).toLocaleString("en", { maximumFractionDigits: digits });
}

export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Amounts come as quota counts them: millicores for cpu, and whole units for all else. */
export function amount(resource, value) {
  if (resource === "cpu") return number(value / 1000);
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return number(value);
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), BYTES.length - 1);
  return rough.format(value / 1024 ** power) + BYTES[power];
}

/** Devices are what queues are usually short of, so they come before cpu and memory. */
export function byScarcity(left, right) {
  return right.includes("/") - left.includes("/") || left.localeCompare(right);
}

export function span(seconds) {
  const [minutes, hours, days] = [60, 3600, 86400].map((size) => Math.floor(seconds / size));
  if (days > 0) return `${days}d ${hours % 24}h`;
  if (hours > 0) return `${hours}h ${minutes % 60}m`;
  return minutes > 0 ? `${minutes}m` : `${Math.max(0, Math.floor(seconds))}s`;
}

export const secondsSince = (time) => (Date.now() - Date.parse(time)) / 1000;

/** `WaitingForQuota` is `Waiting for quota`. */
export function words(reason) {
  return reason.replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`);
}
