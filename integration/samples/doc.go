// Package samples tests the example jobs in configs, and jobs of FakeSource and Assert.
package samples
