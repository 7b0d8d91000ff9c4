// Airflow shows the page in a frame. This makes the frame follow Airflow's theme and open Airflow's own pages.
if (window.frameElement) {
  const airflow = parent.document.documentElement;
  const followTheme = () => { document.documentElement.style.colorScheme = airflow.style.colorScheme; };
  followTheme();
  new MutationObserver(followTheme).observe(airflow, { attributeFilter: ["style"] });

  // The frame may not open windows, so such a link is handed to Airflow's router.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[target=_top]");
    if (link) {
      event.preventDefault();
      parent.history.pushState(null, "", link.href);
      parent.dispatchEvent(new PopStateEvent("popstate"));
    }
  });

  // Airflow copies the frame's address into its own when it has loaded, so this must come after that.
  addEventListener("load", () => setTimeout(() => document.getElementById("sign-in")?.click()));
}
