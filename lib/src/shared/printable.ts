const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** How the text of a client's key or of an exported identity begins. */
export const SECRET_KEY_TEXT = /mctiny-\w+-secret-\d+-[\w-]{8}/i;

/** Spells out whatever could steer a terminal, forge a line or reorder the text around it. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (letter) => `\\u{${(letter.codePointAt(0) ?? 0).toString(16)}}`);
}

/** The same in JSON, which by itself escapes only ASCII's controls. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value).replace(UNPRINTABLE, (letter) =>
    letter.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}
