// Helps to edit a payload. Nothing here parses and prints JSON, which would round long numbers.

export function isJSON(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

// readable turns the \u escapes of JSON into their characters, except those that JSON needs or that cannot be seen.
export function readable(json) {
  return json.replace(/\\\\|\\ud[89ab]..\\ud[c-f]..|\\u..../gi, (escape) => {
    const character = JSON.parse(`"${escape}"`);
    return /[\p{C}\p{Zl}\p{Zp}"\\]/u.test(character) ? escape : character;
  });
}

// indented moves only white space.
export function indented(json) {
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, 20));
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if ("{[,".includes(token)) return token + newLine();
    if ("}]".includes(token)) return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}
