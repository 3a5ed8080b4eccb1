// Which files have the most FIXME comments? Run it in a project:  belljar code fixmes.ts

const { matches } = await external_grep({ pattern: "\\bFIXME\\b" });

const counts = new Map<string, number>();
for (const { path } of matches) counts.set(path, (counts.get(path) ?? 0) + 1);
console.log(`${matches.length} in ${counts.size} files`);

const files = Array.from(counts, ([path, count]) => ({ path, count }));
return files.sort((one, other) => other.count - one.count).slice(0, 10);
