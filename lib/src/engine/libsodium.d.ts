declare module 'libsodium' {
  export default function createSodium(options: { getRandomValue(): number }): Promise<unknown>;
}
