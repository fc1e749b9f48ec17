export function count(n: number): string {
  return n.toLocaleString("en");
}

/** Takes a number of bytes as the API writes it. */
export function memory(bytes: number | string): string {
  const mib = Number(bytes) / 2 ** 20;
  const [n, unit] = mib < 1024 ? [mib, "MiB"] : [mib / 1024, "GiB"];
  return `${+n.toFixed(n < 100 ? 1 : 0)} ${unit}`;
}

export function cores(n: number): string {
  return `${+n.toFixed(2)}`;
}

/** Takes a share, of which 1 is the whole. */
export function percent(share: number | string): string {
  return `${Math.round(100 * Number(share))}%`;
}

export function plural(n: number, one: string, many = `${one}s`): string {
  return `${count(n)} ${n === 1 ? one : many}`;
}

/** A file's size, to about three digits. */
export function size(bytes: number): string {
  const power = [1, 2, 3].filter((p) => bytes >= 0.9995 * 1000 ** p).length;
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function sum(counts: Record<string, number>): number {
  return Object.values(counts).reduce((a, b) => a + b, 0);
}

/** ROOM_STATE_IN_GAME is in_game. */
export function stateName(state: string): string {
  return state.replace(/^[A-Z]+_STATE_/, "").toLowerCase();
}

export function span(seconds: number): string {
  const s = Math.floor(Math.max(0, seconds));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86_400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86_400)}d ${Math.floor(s / 3600) % 24}h`;
}

/** A wait, with tenths while they matter. */
export function wait(seconds: number): string {
  return seconds < 10 ? `${+seconds.toFixed(1)}s` : span(seconds);
}

/** Takes a duration as the API writes it, such as "1.500s". */
export function duration(text: string | undefined): string {
  return text ? wait(parseFloat(text)) : "";
}

/** The same for one that may be far below a second. */
export function delay(text: string | undefined): string {
  const seconds = parseFloat(text ?? "");
  return !text ? "" : seconds < 1 ? `${+(seconds * 1000).toFixed(1)}ms` : wait(seconds);
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** Sequences that set colours or a title, shorter escapes, and any other control character but a tab or a line's end. */
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[^\P{Cc}\t\n\r]/gu;

/** A program's output as a terminal would leave it, less the colours. A progress line keeps its last state. */
export function output(text: string): string {
  return text.replace(terminalCodes, "").split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
