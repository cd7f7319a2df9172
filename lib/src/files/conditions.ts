// Which part of a file a request's headers ask for, as in RFC 9110.

export interface Part {
  status: 200 | 206 | 304 | 412 | 416;
  start: number;
  end: number;
}

function matches(header: string, tag: string, allowsWeak: boolean): boolean {
  const given = header.split(',').map((each) => each.trim());
  return given.some((each) => each === '*' || each === tag || (allowsWeak && each === `W/${tag}`));
}

/** As any server may, it answers with the whole file to several ranges, or to one it cannot read. */
function rangeOf(header: string, size: number): Part | undefined {
  const [, first, last] = /^bytes=\s*(\d*)-(\d*)$/i.exec(header) ?? [];
  if (!first && !last) return undefined;
  const start = first ? Number(first) : Math.max(0, size - Number(last));
  if (first && last && Number(last) < start) return undefined;
  if (start >= size) return { status: 416, start: 0, end: 0 };
  return { status: 206, start, end: first && last ? Math.min(Number(last) + 1, size) : size };
}

export function partOf(headers: Headers, tag: string, size: number): Part {
  if (!matches(headers.get('if-match') ?? '*', tag, false))
    return { status: 412, start: 0, end: 0 };
  if (matches(headers.get('if-none-match') ?? '', tag, true))
    return { status: 304, start: 0, end: 0 };
  const isSameVersion = (headers.get('if-range') ?? tag) === tag;
  const range = isSameVersion ? rangeOf(headers.get('range') ?? '', size) : undefined;
  return range ?? { status: 200, start: 0, end: size };
}
