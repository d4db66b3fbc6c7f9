import { muted, panel } from "../parts/blocks.js";
export const drift = () => panel("Drift", null, muted("Unknown."));
export const live = () => panel("On live traffic", null, muted("Unknown."));
