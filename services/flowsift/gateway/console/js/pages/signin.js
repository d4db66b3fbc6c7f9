// Trades a token for a session cookie, which no script can read. The token is not kept.

import { call } from "../api.js";
import { h } from "../dom.js";
import { brand, muted, panel } from "../parts/blocks.js";
import { field, form } from "../parts/forms.js";

export function signIn(news) {
  const spent =
    new URLSearchParams(location.search).has("link") && "That sign-in link is used or expired.";
  const act = async ({ token }) => {
    if (!/^\s*[!-~]+\s*$/.test(token)) throw new Error("that is no token: one starts with fs_");
    const headers = { Authorization: `Bearer ${token.trim()}` };
    const link = await call("POST", "/links", null, { headers }).catch((error) => {
      throw error.status === 401 ? new Error("that token is unknown, revoked or expired") : error;
    });
    await fetch(`/signin?code=${encodeURIComponent(link.secret)}`);
    location.reload();
  };
  document.title = "Sign in · flowsift";
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  return h(
    "main.signin",
    panel(
      null,
      null,
      brand(),
      h("h1", "Sign in"),
      (news || spent) && h("p.banner", { role: "alert" }, news || spent),
      form("form.stack", act, field("Token", input), h("p", h("button.primary", "Sign in"))),
      muted(
        "On the server, ",
        h("code", "flowsift token link"),
        " prints a link that signs you in, and ",
        h("code", "flowsift token create NAME --role analyst"),
        " makes a token.",
      ),
    ),
  );
}
