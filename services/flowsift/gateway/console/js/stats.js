// Shares with their intervals, from counts.

/** `{hits, of}` as a share with Wilson's 95% interval. The value is null with nothing to count. */
export function estimate({ hits, of }) {
  if (!of) return { value: null, low: 0, high: 1 };
  const z = 1.96;
  const middle = (hits + z ** 2 / 2) / (of + z ** 2);
  const half = (z * Math.sqrt((hits * (of - hits)) / of + z ** 2 / 4)) / (of + z ** 2);
  const [low, high] = [hits ? middle - half : 0, hits < of ? middle + half : 1];
  return { value: hits / of, low, high };
}

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
