/** The compiled core, compressed with gzip, as a `data:` address. `vite.config.ts` makes it. */
declare module "virtual:core" {
  const address: string;
  export default address;
}
