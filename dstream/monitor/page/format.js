// Turns figures into text.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = n => compact.format(n);
export const percent = fraction => `${Math.round(100 * fraction)}%`;
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const exact = n => n.toLocaleString("en");
export const phrases = (...parts) => parts.flat().filter(Boolean).join(" · ");
export const sentence = text => `${text[0].toUpperCase()}${text.slice(1)}.`;

// scaled writes n in the largest of units, given as [size, name], that it fills.
function scaled(n, units) {
  const [size, name] = units.findLast(([size]) => n >= size) ?? units[0];
  return `${digits.format(n / size)} ${name}`;
}

export const bytes = n => scaled(n, [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]]);

export const duration = seconds => seconds <= 0 ? "0 ms" :
  scaled(seconds, [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "days"]]);

export const between = (from, to) => duration(Math.round((to - from) / 100) / 10);

export const clock = (time, withMillis) => new Date(time).toLocaleTimeString("en-GB", {
  hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: withMillis ? 3 : undefined,
});

export const date = time => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
